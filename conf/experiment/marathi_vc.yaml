# @package _global_
defaults: [marathi_cv, _self_]

name: marathi_vc
title: Four places of Marathi stops after vowels
tokens: {context: vc, interval: vc-tv}
