type: single_block
