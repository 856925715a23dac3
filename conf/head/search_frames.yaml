# As search, with heads that suit many rows.
defaults:
  - linear@heads.narrow
  - linear@heads.wide
  - _self_

_target_: stopnet.training.recipes.search.SearchRecipe
inner_folds: 1
heads:
  narrow: {hidden: 128, schedule: {epochs: 6, batch: 256, rate: 0.0015}, shared: true}
  wide: {hidden: 256, schedule: {epochs: 6, batch: 256, rate: 0.0015}, shared: true}
