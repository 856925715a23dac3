# Where words are held out too, two groups of speakers and of words give four inner folds.
defaults: [search, _self_]
inner_folds: 2
