accelerator: auto  # cpu or cuda
devices: 1         # more than one trains the gradient heads with DDP
