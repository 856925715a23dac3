defaults: [svm, _self_]
vote: true
