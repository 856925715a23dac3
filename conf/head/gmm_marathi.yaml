# The paper searches up to four components for Marathi.
defaults: [gmm, _self_]
components: [1, 2, 3, 4]
