_target_: stopnet.experiments.bundle.recipe.BundleRecipe
output: null
data: null        # the folder that holds the corpora and the noise below
extra: null       # one more corpus with ARPAbet TextGrids
effort: 1.0       # scales every number of epochs
final_effort: 2.5  # and again, those of the detector and the place model that are saved
only: null        # for tuning: a list of the folds to train and score
pretrained: null  # a frame model to use in place of the stage `pretraining`

# Each corpus's share of each model's examples. These are of the experiment's own, closely labelled corpus.
weights: {_target_: stopnet.experiments.bundle.recipe.Weights, stops: 0.1, landmarks: 0.25, frames: 0.75}
corpora:
  - _target_: stopnet.experiments.bundle.recipe.AlignedCorpus
    folder: librispeech
    weights: {_target_: stopnet.experiments.bundle.recipe.Weights, stops: 0.28, landmarks: 0.13, frames: 0.25}
    pretraining: true
    reserved: ['19', '332', '5789', '8629']
  - _target_: stopnet.experiments.bundle.recipe.AlignedCorpus
    folder: languages
    weights: {_target_: stopnet.experiments.bundle.recipe.Weights, stops: 0.24, landmarks: 0.28}
    corrected: true
    reserved: [ces]  # so that Czech is a language that no model has heard
  - _target_: stopnet.experiments.bundle.recipe.AlignedCorpus
    folder: speechocean
    weights: {_target_: stopnet.experiments.bundle.recipe.Weights, stops: 0.28, landmarks: 0.13}
  - _target_: stopnet.experiments.bundle.recipe.AlignedCorpus
    folder: tusom
    weights: {_target_: stopnet.experiments.bundle.recipe.Weights, stops: 0.1, landmarks: 0.07}
noise: noise

pretraining:
  _target_: stopnet.training.recipes.frames.FrameRecipe
  smoothing: 0.02
  schedule:
    _target_: stopnet.training.runtime.Schedule
    epochs: 24
    batch: 16
    rate: 0.005
    decay: 0.1
    patience: null
  augmentation:
    _target_: stopnet.training.augment.Augmentation
    share: 0.6
    room: 0.4
    colour: 3.0
    bandwidth: 0.25
    telephone: 0.05
    snr: 10.0
    ambience: 0.3
    hum: 0.2
    speed: 0.12
frames:
  _target_: stopnet.training.recipes.frames.FrameRecipe
  smoothing: 0.02
  crops: 400
  schedule:
    _target_: stopnet.training.runtime.Schedule
    epochs: 20
    batch: 8
    rate: 0.0015
    decay: 0.1
    patience: null
  augmentation:
    _target_: stopnet.training.augment.Augmentation
    share: 0.5
    room: 0.4
    colour: 3.0
    bandwidth: 0.25
    telephone: 0.05
    snr: 10.0
    ambience: 0.3
    hum: 0.2
    speed: 0.12
teacher:
  _target_: stopnet.training.recipes.detector.DetectorRecipe
  syllables: true
  schedule:
    _target_: stopnet.training.runtime.Schedule
    epochs: 16
    batch: 8
    rate: 0.004
    decay: 0.1
    patience: null
  augmentation:
    _target_: stopnet.training.augment.Augmentation
    share: 0.6
    room: 0.4
    colour: 3.0
    bandwidth: 0.25
    snr: 15.0
    speed: 0.12
landmarks:
  _target_: stopnet.training.recipes.detector.BroadDetectorRecipe
  crops: 4000
  syllables: 0.12
  non_speech: 0.06
  from_burst: 0.05
  voice_notes: 0.1
  schedule:
    _target_: stopnet.training.runtime.Schedule
    epochs: 8
    batch: 16
    rate: 0.004
    decay: 0.1
    patience: null
  augmentation:
    _target_: stopnet.training.augment.Augmentation
    share: 0.6
    room: 0.55
    colour: 3.0
    bandwidth: 0.2
    telephone: 0.05
    snr: 12.0
    ambience: 0.3
    hum: 0.35
    speed: 0.12
stops:
  _target_: stopnet.training.recipes.place.PlaceRecipe
  network: {type: spectrogram_network}
  interval: clip-60-140
  tokens: 10000
  smoothing: 0.05
  voice_notes: 0.2
  schedule:
    _target_: stopnet.training.runtime.Schedule
    epochs: 18
    batch: 64
    rate: 0.004
    decay: 0.1
    patience: null
  augmentation:
    _target_: stopnet.training.augment.Augmentation
    share: 0.65
    room: 0.4
    colour: 3.5
    bandwidth: 0.25
    telephone: 0.06
    snr: 12.0
    ambience: 0.3
    hum: 0.15
    speed: 0.16
    jitter: 96
encoder:
  _target_: stopnet.training.recipes.place.EncoderPlaceRecipe
  network: {type: encoder_clip, name: openai/whisper-small, layer: 6, pools: 5, trim: 1}
  interval: clip-120-180
  most: 1500
  degraded: 0.3
  tokens: 6000
  noise: 1.0
  smoothing: 0.03
  schedule:
    _target_: stopnet.training.runtime.Schedule
    epochs: 12
    batch: 128
    rate: 0.0005
    decay: 1.0
    patience: null
  augmentation:
    _target_: stopnet.training.augment.Augmentation
    share: 1.0
    room: 0.5
    colour: 3.0
    bandwidth: 0.25
    telephone: 0.1
    snr: 8.0
    ambience: 0.3
    hum: 0.15
