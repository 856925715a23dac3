defaults: [end_to_end, _self_]
start: surfaces
