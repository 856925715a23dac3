# The published figures of both papers, and the job and path in its metrics that give ours.
# A row with `why` cannot be reproduced. A job whose name starts with `marathi` runs on the user's Marathi corpus.
settings:
  paper: head=gmm_paper
  monomial: head=gmm_paper features.basis=monomial
  joined: head=gmm_paper features.parts.0.basis=monomial
  marathi: head=gmm_paper features.basis=monomial head.components=[1,2,3,4] head.aggregation=1

jobs:
  b60: experiment=timit_cv {monomial} corpus.include_sa=true
  b60_automatic: experiment=timit_cv {monomial} corpus.include_sa=true landmarks=paper
  bt20: experiment=timit_cv_bt20 {monomial} corpus.include_sa=true
  bt20_automatic: experiment=timit_cv_bt20 {monomial} corpus.include_sa=true landmarks=paper
  tv: experiment=timit_cv_tv {monomial} corpus.include_sa=true
  tv_automatic: experiment=timit_cv_tv {monomial} corpus.include_sa=true landmarks=paper
  vc: experiment=timit_vc {monomial} corpus.include_sa=true
  vc_automatic: experiment=timit_vc {monomial} corpus.include_sa=true landmarks=paper
  landmarks: experiment=timit_landmarks landmarks=paper corpus.include_sa=true
  single_block: experiment=timit_single_block {paper} head.dimensions=[20] corpus.include_sa=true
  diphthongs: experiment=timit_diphthongs {monomial} head.priors=true
  identity: experiment=timit_all_identity {joined}
  identity_unreduced: experiment=timit_all_identity {joined} head.dimensions=[60]
  place: experiment=timit_all_place {joined}
  segment_mfcc: experiment=timit_segment_mfcc {paper}
  patches: experiment=timit_patches {paper}
  studies: experiment=timit_analysis {monomial} corpus.include_sa=true
  counts: experiment=timit_analysis kind=stop_counts
  frames: experiment=af_analysis head=svm_paper head@rival=mlp_paper frames.sizes=[2000,10000,50000,100000,500000]
  marathi_b40: experiment=marathi_cv {marathi} landmarks=marks
  marathi_b40_automatic: experiment=marathi_cv {marathi} landmarks=paper
  marathi_bt20: experiment=marathi_cv {marathi} tokens.interval=cv-full-bt20 landmarks=marks
  marathi_bt20_automatic: experiment=marathi_cv {marathi} tokens.interval=cv-full-bt20 landmarks=paper
  marathi_tv: experiment=marathi_cv {marathi} tokens.interval=cv-tv landmarks=marks
  marathi_tv_automatic: experiment=marathi_cv {marathi} tokens.interval=cv-tv landmarks=paper
  marathi_vc: experiment=marathi_vc {marathi} landmarks=marks
  marathi_vc_automatic: experiment=marathi_vc {marathi} landmarks=paper
  marathi_landmarks: experiment=marathi_cv kind=marked_landmarks landmarks=marks
  marathi_counts: experiment=marathi_cv kind=stop_counts landmarks=marks
  marathi_durations: experiment=marathi_cv {marathi} kind=stop_durations
  marathi_images: experiment=marathi_vc kind=stop_images

page:
  - title: Karjigi & Rao (2012), place of articulation of stops
    text: >-
      With the paper's settings: the monomial basis, no shrinkage, its whole grid (less the settings for which a class
      has too few tokens), and class priors for diphthongs alone. Tables 1, 2, 3, 10 and 11 include the SA sentences,
      as the paper's counts suggest, and Tables 8, 9, 12 and 13 do not. On TIMIT, Tables 9 and 13 score the development
      speakers, so their settings are chosen on inner folds of the training speakers.

  - title: "Table 1: tokens"
    text: >-
      On the sample, the train rows count all its speakers.
    job: studies
    style: ","
    columns:
      "p": "counts/{key}/labial"
      "t": "counts/{key}/alveolar"
      "k": "counts/{key}/velar"
      "total": "counts/{key}/total"
    rows:
      - {name: CV train, key: "cv/train", paper: [1533, 2973, 2487, 6993]}
      - {name: CV development, key: "cv/development", paper: [183, 291, 246, 720]}
      - {name: CV test, key: "cv/test", paper: [424, 683, 534, 1641]}
      - {name: VC train, key: "vc/train", paper: [1541, 3603, 3880, 9024]}
      - {name: VC development, key: "vc/development", paper: [152, 383, 384, 919]}
      - {name: VC test, key: "vc/test", paper: [378, 898, 925, 2201]}

  - title: "Table 2: voice onset time, ms"
    text: >-
      The alveolar row is not legible in our copy of the paper.
    job: studies
    columns:
      "mean": "vot/{key}/mean"
      "deviation": "vot/{key}/deviation"
    rows:
      - {name: labial, key: labial, paper: [41.5, 19.8]}
      - {name: alveolar, key: alveolar, paper: [null, null]}
      - {name: velar, key: velar, paper: [59.7, 22.1]}
      - {name: Marathi labial, job: marathi_counts, key: labial, paper: [17.2, 7.9]}
      - {name: Marathi dental, job: marathi_counts, key: dental, paper: [14.9, 5.8]}
      - {name: Marathi retroflex, job: marathi_counts, key: retroflex, paper: [9.5, 3.7]}
      - {name: Marathi velar, job: marathi_counts, key: velar, paper: [27.6, 9]}

  - title: "Table 3: landmarks found, %"
    text: >-
      As in the paper, the stops that the HMMs miss are force-aligned with their true classes. The paper's HMMs
      recognise 75% of the voiceless stops; ours follow, fully automatic.
    job: landmarks
    columns:
      "stage I": "scores/{name}_paper/hmm"
      "stage II": "scores/{name}_paper/rules"
    rows:
      - {name: "burst_5ms", paper: [26.5, 64.0]}
      - {name: "burst_10ms", paper: [50.9, 87.2]}
      - {name: "burst_15ms", paper: [68.4, 92.4]}
      - {name: "burst_20ms", paper: [82.0, 93.9]}
      - {name: "voicing_onset_5ms", paper: [46.6, 57.7]}
      - {name: "voicing_onset_10ms", paper: [78.0, 81.7]}
      - {name: "voicing_onset_15ms", paper: [93.4, 89.6]}
      - {name: "voicing_onset_20ms", paper: [97.6, 93.4]}
      - {name: "voicing_offset_5ms", paper: [50.8, 62.8]}
      - {name: "voicing_offset_10ms", paper: [82.5, 87.4]}
      - {name: "voicing_offset_15ms", paper: [93.8, 94.7]}
      - {name: "voicing_offset_20ms", paper: [97.2, 97.2]}

  - title: "Table 3: Marathi landmarks found, %"
    text: >-
      Your aligner's intervals stand in for stage I. They hold no burst, so only stage II is scored, against your marks.
    job: marathi_landmarks
    columns:
      "stage I": "scores/{name}/hmm"
      "stage II": "scores/{name}/rules"
    rows:
      - {name: "burst_5ms", paper: [75.9, 89.9]}
      - {name: "burst_10ms", paper: [94.8, 95.7]}
      - {name: "burst_15ms", paper: [98.1, 97.5]}
      - {name: "voicing_onset_5ms", paper: [36.1, 60.5]}
      - {name: "voicing_onset_10ms", paper: [69.8, 84.8]}
      - {name: "voicing_onset_15ms", paper: [89.8, 92.9]}
      - {name: "voicing_offset_5ms", paper: [39.9, 70.3], why: &offset "a VOT mark has no voicing offset"}
      - {name: "voicing_offset_10ms", paper: [70.6, 89.8], why: *offset}
      - {name: "voicing_offset_15ms", paper: [88.8, 94.0], why: *offset}

  - job: landmarks
    sections: ["audio alone"]

  - title: "Table 7: the 2D-DCT against earlier features"
    text: >-
      Our baselines share the paper's GMM. The published figure for patches is from a linear classifier.
    columns:
      "accuracy": "scores/{key}"
    rows:
      - {name: "Single block, CV place", job: single_block, key: "place/single_block", paper: [91.0], tokens: 1641}
      - {name: "Six blocks, CV place", job: "b60", key: "place/dct", paper: [93.5], tokens: 1641}
      - {name: "Patches, six stops", job: patches, key: "identity_core/patches", paper: [76.5], tokens: 799}
      - {name: "Six blocks, six stops", job: identity_unreduced, key: "identity_core/dct", paper: [77.6], tokens: 799}

  - title: "Table 8: diphthongs"
    job: counts
    style: ","
    columns:
      "ay": "counts/diphthongs/{name}/ay"
      "oy": "counts/diphthongs/{name}/oy"
      "aw": "counts/diphthongs/{name}/aw"
      "total": "counts/diphthongs/{name}/total"
    rows:
      - {name: train, paper: [1934, 304, 728, 2966]}
      - {name: development, paper: [214, 30, 61, 305]}
      - {name: core, paper: [89, 16, 30, 135]}

  - title: "Table 9: diphthongs"
    job: diphthongs
    columns:
      "2D-DCT": "scores/diphthong_{name}/dct"
      "BVP": "scores/diphthong_{name}/bvp"
      "p": "significance/diphthong_{name}/dct_vs_bvp"
    rows:
      - {name: development, paper: [89.8, 92.5, 0.0433], tokens: 305}
      - {name: core, paper: [89.6, 94.8, 0.0233], tokens: 135}

  - title: "Table 10: place, with automatic landmarks"
    text: >-
      Partly oracle, as in the paper: stops that the HMMs miss are force-aligned with their true classes. The p-value
      is McNemar's, between the 2D-DCT and the product.
    columns:
      "2D-DCT": "scores/place/dct"
      "BVP": "scores/place/bvp"
      "product": "scores/place/product"
      "p": "significance/place/dct_vs_product"
    rows:
      - {name: "cv-full-b60", job: "b60_automatic", paper: [91.9, 92.6, 93.5, 0.0011], tokens: 1641}
      - {name: "cv-full-bt20", job: "bt20_automatic", paper: [91.2, 92.0, 93.3, 4.3e-5], tokens: 1641}
      - {name: "cv-tv", job: tv_automatic, paper: [59.9, 59.5, 62.2, 0.007], tokens: 1641}
      - {name: "vc-tv", job: vc_automatic, paper: [82.1, 82.9, 84.1, 0.0013], tokens: 2201}
      - {name: "Marathi cv-full-b40", job: marathi_b40_automatic, paper: [90.5, 91.7, 91.9, 0.00069], tokens: 2560}
      - {name: "Marathi cv-full-bt20", job: marathi_bt20_automatic, paper: [90.3, 91.4, 92.4, 6.9e-7], tokens: 2560}
      - {name: "Marathi cv-tv", job: marathi_tv_automatic, paper: [62.3, 65.5, 67.7, 1.3e-11], tokens: 2560}
      - {name: "Marathi vc-tv", job: marathi_vc_automatic, paper: [80.8, 81.3, 83.5, 0.0032], tokens: 1280}

  - title: "Table 10, fully automatic"
    text: >-
      A stop that the HMMs miss is an error. The paper has no such figures.
    columns:
      "2D-DCT": "scores/place_automatic/dct"
      "BVP": "scores/place_automatic/bvp"
      "product": "scores/place_automatic/product"
    rows:
      - {name: "cv-full-b60", job: "b60_automatic", paper: []}
      - {name: "cv-full-bt20", job: "bt20_automatic", paper: []}
      - {name: "cv-tv", job: tv_automatic, paper: []}
      - {name: "vc-tv", job: vc_automatic, paper: []}

  - title: "Table 11: place, with labelled landmarks"
    columns:
      "2D-DCT": "scores/place/dct"
      "BVP": "scores/place/bvp"
      "product": "scores/place/product"
      "p": "significance/place/dct_vs_product"
    rows:
      - {name: "cv-full-b60", job: "b60", paper: [93.5, 94.6, 95.4, 0.00016], tokens: 1641}
      - {name: "cv-full-bt20", job: "bt20", paper: [93.6, 95.4, 95.5, 3.8e-5], tokens: 1641}
      - {name: "cv-tv", job: tv, paper: [61.5, 61.9, 63.4, 0.0276], tokens: 1641}
      - {name: "vc-tv", job: vc, paper: [80.1, 82.6, 82.9, 4.1e-6], tokens: 2201}
      - {name: "Marathi cv-full-b40", job: marathi_b40, paper: [93.8, 94.7, 95.1, 0.00022], tokens: 2560}
      - {name: "Marathi cv-full-bt20", job: marathi_bt20, paper: [93.9, 95.3, 95.5, 7.7e-6], tokens: 2560}
      - {name: "Marathi cv-tv", job: marathi_tv, paper: [70.7, 71.2, 74.0, 6.8e-6], tokens: 2560}
      - {name: "Marathi vc-tv", job: marathi_vc, paper: [79.1, 79.4, 81.4, 0.0061], tokens: 1280}

  - title: "Table 12: releases in any context"
    job: counts
    style: ","
    columns:
      "p": "counts/releases/{name}/labial"
      "t": "counts/releases/{name}/alveolar"
      "k": "counts/releases/{name}/velar"
      "b": "counts/releases/{name}/voiced labial"
      "d": "counts/releases/{name}/voiced alveolar"
      "g": "counts/releases/{name}/voiced velar"
      "total": "counts/releases/{name}/total"
    rows:
      - {name: train, paper: [2588, 3948, 3794, 2181, 2432, 1191, 16134]}
      - {name: development, paper: [281, 413, 376, 249, 239, 127, 1685]}
      - {name: core, paper: [136, 187, 165, 132, 113, 66, 799]}
      - {name: test, paper: [676, 954, 828, 637, 602, 325, 4022]}
      - {name: Perceptual set, paper: [105, 92, 56, 70, 99, 68, 490], why: &list "its list was never published"}
      - {name: "Hou's test set", paper: [510, 711, 587, null, null, null, 1808], why: *list}

  - title: "Table 13: all six stops, with burst duration"
    columns:
      "2D-DCT": "scores/{key}/dct"
      "BVP": "scores/{key}/bvp"
      "product": "scores/{key}/product"
      "p": "significance/{key}/dct_vs_product"
    rows:
      - {name: "(a) Hou's subset", paper: [94.8, 95.1, 96.2, 0.00053], tokens: 1808, why: *list}
      - {name: "(b) identity, development", job: identity, key: identity_development, paper: [78.1, 79.2], tokens: 1685}
      - {name: "(b) identity, core", job: identity, key: identity_core, paper: [78.0, 77.2, 79.0], tokens: 799}
      - {name: "(b) identity, full test", job: identity, key: identity, paper: [78.4, 78.0, 79.6, 0.0003], tokens: 4022}
      - {name: "(c) place, development", job: place, key: place_development, paper: [92.3, 93.2, 93.4], tokens: 1685}
      - {name: "(c) place, core", job: place, key: place_core, paper: []}
      - {name: "(c) place, full test", job: place, key: place, paper: [91.5, 92.2, 92.9, 1.0e-6], tokens: 4022}
      - {name: "(c) place, perceptual set", paper: [82.9, 84.5], tokens: 490, why: *list}

  - title: "Table 13 (b): the cited baselines on the core set"
    columns:
      "accuracy": "scores/identity_core/{key}"
    rows:
      - {name: MFCCs over five segments, job: segment_mfcc, key: mfcc, paper: [72.1], tokens: 799}
      - {name: Localised patch DCTs, job: patches, key: patches, paper: [76.5], tokens: 799}

  - job: studies
    sections: ["section 4.3", "Condition", "Fig."]

  - title: Fig. 1 in Marathi
    job: marathi_images
    sections: ["Fig."]

  - title: Fig. 4 in Marathi
    job: marathi_durations
    sections: ["Fig."]

  - title: Scharenborg, Wan & Moore (2007), articulatory features
    text: >-
      No SA sentences. The SVMs vote, and each MLP stops when its validation error rate first rises. The paper's kernel
      widths assume an input scaling that it does not give, so ours are gamma = 1/dimensions and C = 2 on standardised
      input. On the sample, the SVMs of Tables 6 to 9 train on all the frames of a fold.

  - title: "Table 3: -WIN on 100,000 frames"
    text: >-
      The table is not legible in our copy. These three follow from Table 4 and the differences that the text gives.
      Our figures need a corpus with that many training frames.
    job: frames
    columns:
      "accuracy": "sizes/svm_no_window/100000/{name}"
    rows:
      - {name: voice, paper: [91.0]}
      - {name: static, paper: [78.6]}
      - {name: place, paper: [77.5]}

  - title: "Table 4: +WIN against training size"
    text: >-
      Five cells of our copy were scanned upside down, and are read as 89.6 (voice, 2K), 69.0 (place's vectors, 2K),
      60.8 (fr-back's vectors, 10K), 79.6 (place, 50K) and 80.6 (place, 100K, which Table 9 confirms). The rows' sizes
      are lost: the text names four, and we take the third to be 50K. The paper's SVMs for five features did not finish
      on 500K. Our figures need a corpus with that many training frames.
    job: frames
    columns:
      "accuracy": "sizes/svm/{size}/{task}"
      "% support vectors": "sizes/svm/{size}/{task}/support_vectors"
    rows:
      - {name: "voice, 2K", task: "voice", size: 2000, paper: [89.6, 36.4]}
      - {name: "voice, 10K", task: "voice", size: 10000, paper: [90.4, 29.4]}
      - {name: "voice, 50K", task: "voice", size: 50000, paper: [91.1, 25.8]}
      - {name: "voice, 100K", task: "voice", size: 100000, paper: [91.4, 24.6]}
      - {name: "voice, 500K", task: "voice", size: 500000, paper: []}
      - {name: "round, 2K", task: "round", size: 2000, paper: [83.9, 48.1]}
      - {name: "round, 10K", task: "round", size: 10000, paper: [85.6, 39.7]}
      - {name: "round, 50K", task: "round", size: 50000, paper: [87.0, 33.7]}
      - {name: "round, 100K", task: "round", size: 100000, paper: [87.6, 31.6]}
      - {name: "round, 500K", task: "round", size: 500000, paper: [88.6, 27.9]}
      - {name: "fr-back, 2K", task: "fr-back", size: 2000, paper: [81.4, 75.9]}
      - {name: "fr-back, 10K", task: "fr-back", size: 10000, paper: [83.5, 60.8]}
      - {name: "fr-back, 50K", task: "fr-back", size: 50000, paper: [85.4, 51.6]}
      - {name: "fr-back, 100K", task: "fr-back", size: 100000, paper: [86.0, 47.9]}
      - {name: "fr-back, 500K", task: "fr-back", size: 500000, paper: []}
      - {name: "manner, 2K", task: "manner", size: 2000, paper: [76.5, 77.4]}
      - {name: "manner, 10K", task: "manner", size: 10000, paper: [78.9, 59.6]}
      - {name: "manner, 50K", task: "manner", size: 50000, paper: [83.1, 53.4]}
      - {name: "manner, 100K", task: "manner", size: 100000, paper: [84.0, 48.7]}
      - {name: "manner, 500K", task: "manner", size: 500000, paper: []}
      - {name: "static, 2K", task: "static", size: 2000, paper: [75.0, 90.2]}
      - {name: "static, 10K", task: "static", size: 10000, paper: [79.5, 80.4]}
      - {name: "static, 50K", task: "static", size: 50000, paper: [82.3, 68.3]}
      - {name: "static, 100K", task: "static", size: 100000, paper: [83.2, 62.7]}
      - {name: "static, 500K", task: "static", size: 500000, paper: []}
      - {name: "high-low, 2K", task: "high-low", size: 2000, paper: [74.6, 85.2]}
      - {name: "high-low, 10K", task: "high-low", size: 10000, paper: [78.3, 76.4]}
      - {name: "high-low, 50K", task: "high-low", size: 50000, paper: [81.0, 64.2]}
      - {name: "high-low, 100K", task: "high-low", size: 100000, paper: [81.9, 60.7]}
      - {name: "high-low, 500K", task: "high-low", size: 500000, paper: []}
      - {name: "place, 2K", task: "place", size: 2000, paper: [71.2, 69.0]}
      - {name: "place, 10K", task: "place", size: 10000, paper: [75.9, 59.6]}
      - {name: "place, 50K", task: "place", size: 50000, paper: [79.6, 49.9]}
      - {name: "place, 100K", task: "place", size: 100000, paper: [80.6, 46.7]}
      - {name: "place, 500K", task: "place", size: 500000, paper: [83.1, 40.4]}

  - title: "Table 6: accuracy by value"
    job: frames
    columns:
      "-WIN": "scores/{task}/svm_no_window/values/{name}"
      "+WIN": "scores/{task}/svm/values/{name}"
      "MLP": "scores/{task}/mlp/values/{name}"
      "% of frames": "scores/{task}/svm/values/{name}/share"
    rows:
      - {name: approximant, task: manner, paper: [43.2, 54.8, 54.7, 4.8]}
      - {name: retroflex, task: manner, paper: [65.1, 72.4, 71.1, 5.8]}
      - {name: fricative, task: manner, paper: [81.7, 85.6, 87.2, 17.1]}
      - {name: nasal, task: manner, paper: [73.3, 77.3, 79.1, 6.3]}
      - {name: stop, task: manner, paper: [70.9, 80.3, 86.1, 16.1]}
      - {name: vowel, task: manner, paper: [91.9, 91.4, 91.0, 34.1]}
      - {name: bilabial, task: place, paper: [55.1, 63.2, 68.4, 6.1]}
      - {name: labiodental, task: place, paper: [57.8, 65.4, 70.9, 3.1]}
      - {name: dental, task: place, paper: [21.8, 27.3, 22.3, 1.4]}
      - {name: alveolar, task: place, paper: [75.2, 77.4, 78.3, 29.5]}
      - {name: velar, task: place, paper: [50.8, 55.8, 64.4, 8.2]}
      - {name: high, task: "high-low", paper: [70.4, 71.3, 71.0, 12.3]}
      - {name: mid, task: "high-low", paper: [45.3, 53.4, 54.9, 10.5]}
      - {name: low, task: "high-low", paper: [71.3, 73.9, 75.7, 11.4]}
      - {name: "+voice", task: voice, paper: [91.3, 91.7, 93.8, 61.3]}
      - {name: "-voice", task: voice, paper: [90.4, 90.8, 90.3, 38.7]}
      - {name: front, task: "fr-back", paper: [82.0, 81.6, 81.5, 21.8]}
      - {name: central, task: "fr-back", paper: [12.5, 27.4, 33.2, 3.4]}
      - {name: back, task: "fr-back", paper: [48.2, 57.3, 54.0, 8.8]}
      - {name: "+round", task: round, paper: [49.2, 51.5, 56.8, 8.9]}
      - {name: "-round", task: round, paper: [81.8, 84.2, 82.3, 25.3]}
      - {name: static, task: static, paper: [81.0, 85.6, 84.4, 56.7]}
      - {name: dynamic, task: static, paper: [75.6, 80.2, 81.2, 43.3]}

  - title: "Table 7: the most frequent confusions, %"
    job: frames
    columns:
      "-WIN": "scores/{task}/svm_no_window/values/{value}/taken_for/{other}"
      "+WIN": "scores/{task}/svm/values/{value}/taken_for/{other}"
      "MLP": "scores/{task}/mlp/values/{value}/taken_for/{other}"
    rows:
      - {name: approximant as vowel, task: manner, value: approximant, other: vowel, paper: [46.6, 36.0, 35.5]}
      - {name: dental as alveolar, task: place, value: dental, other: alveolar, paper: [41.2, 38.6, 36.9]}
      - {name: central as front, task: "fr-back", value: central, other: front, paper: [40.4, 30.5, 28.5]}
      - {name: "+round as -round", task: round, value: "+round", other: "-round", paper: [30.4, 30.0, 26.9]}
      - {name: central as nil, task: "fr-back", value: central, other: nil, paper: [29.5, 25.0, 22.5]}
      - {name: retroflex as vowel, task: manner, value: retroflex, other: vowel, paper: [29.0, 22.1, 23.5]}

  - title: "Tables 8 and 9: accuracy by feature"
    text: >-
      The paper tests on 1,344 utterances. Our p-value is from a permutation test by utterance.
    job: frames
    columns:
      "chance": "scores/{name}/svm/chance"
      "SVM": "scores/{name}/svm"
      "MLP": "scores/{name}/mlp"
      "p": "significance/{name}/svm_vs_mlp"
    rows:
      - {name: voice, paper: [74.0, 91.4, 92.5]}
      - {name: round, paper: [59.7, 87.6, 87.5]}
      - {name: "fr-back", paper: [59.7, 86.0, 85.6]}
      - {name: manner, paper: [40.3, 84.0, 84.8]}
      - {name: static, paper: [51.8, 83.2, 82.9]}
      - {name: "high-low", paper: [59.7, 81.9, 80.8]}
      - {name: place, paper: [42.6, 80.6, 81.6]}

  - title: "Section 6.2: high against low vowels at the crossover of their scores"
    job: frames
    columns:
      "high": "crossovers/{key}/high"
      "low": "crossovers/{key}/low"
    rows:
      - {name: "low against the rest (Fig. 6, left)", key: low, paper: [84.9, 82.4]}
      - {name: "high against the rest (Fig. 6, right)", key: high, paper: [78.9, 86.9]}
      - {name: "low against high (Fig. 7, left)", key: low against high, paper: [88.5, 87.6]}

  - job: frames
    sections: ["Tables 3 and 4", "Fig.", "label changes"]
