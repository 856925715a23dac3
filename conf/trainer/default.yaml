# These, and any other argument of Lightning's Trainer, reach every gradient run. null leaves stopnet's choice.
accelerator: auto  # cpu or cuda
devices: 1
num_nodes: 1
strategy: auto     # ddp_spawn for several devices, and ddp for several nodes
precision: null    # 32-true, or bf16-mixed for networks on a CPU that is fast at it
fast_dev_run: false
