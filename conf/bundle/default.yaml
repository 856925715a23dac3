_target_: stopnet.experiments.bundle.recipe.BundleRecipe
output: null
data: null   # the folder that holds the corpora and the noise below
extra: null  # one more corpus, with TextGrids in IPA or ARPAbet
effort: 1.0  # scales every number of epochs
only: null   # for tuning: a list of the folds to train and score

# Each corpus's share of each model's examples. These are of the experiment's own, closely labelled corpus.
weights: {_target_: stopnet.experiments.bundle.parts.Weights, stops: 0.03, landmarks: 0.25, frames: 1.0, aligner: 0.12}
corpora:
  - _target_: stopnet.experiments.bundle.parts.AlignedCorpus
    folder: librispeech  # the first detector learns from the first corpus, so that one is the cleanest
    weights: {_target_: stopnet.experiments.bundle.parts.Weights, stops: 0.1, landmarks: 0.07, frames: 0.07, aligner: 0.1}
    pretraining: 1.0
    delay: 7
    reserved: ['19', '332', '5789', '8629']
  - _target_: stopnet.experiments.bundle.parts.AlignedCorpus
    folder: commonvoice
    weights: {_target_: stopnet.experiments.bundle.parts.Weights, stops: 0.4, landmarks: 0.15, frames: 0.14, aligner: 0.3}
    pretraining: 0.75
    delay: 7
  - _target_: stopnet.experiments.bundle.parts.AlignedCorpus
    folder: indic
    weights: {_target_: stopnet.experiments.bundle.parts.Weights, stops: 0.25, landmarks: 0.12, frames: 0.08, aligner: 0.17}
    pretraining: 1.0
    delay: 7
  - _target_: stopnet.experiments.bundle.parts.AlignedCorpus
    folder: speechocean
    weights: {_target_: stopnet.experiments.bundle.parts.Weights, stops: 0.1, landmarks: 0.07, frames: 0.03, aligner: 0.05}
    pretraining: 0.5
    delay: 7
  - _target_: stopnet.experiments.bundle.parts.AlignedCorpus
    folder: tusom
    weights: {_target_: stopnet.experiments.bundle.parts.Weights, stops: 0.03, landmarks: 0.03, frames: 0.015, aligner: 0.04}
    pretraining: 1.0
    delay: 7
  - _target_: stopnet.experiments.bundle.parts.AlignedCorpus
    folder: languages
    weights: {_target_: stopnet.experiments.bundle.parts.Weights, stops: 0.09, landmarks: 0.22, frames: 0.165, aligner: 0.22}
    corrected: true
    reserved: [ces]  # so that Czech is a language that no model has heard
noise: noise

# Done once, on speakers whom no fold scores.
pretraining:
  _target_: stopnet.experiments.bundle.recipe.Stages
  frames: &frames
    _target_: stopnet.training.recipes.frames.FrameRecipe
    smoothing: 0.02
    crops: 8000
    schedule: &schedule
      _target_: stopnet.training.runtime.Schedule
      optimiser: muon
      epochs: 22
      batch: 16
      rate: 0.005
      decay: 0.1
      patience: null
    augmentation: &augmentation
      _target_: stopnet.training.augment.Augmentation
      share: 0.6
      room: 0.4
      colour: 3.0
      bandwidth: 0.25
      telephone: 0.05
      snr: 10.0
      ambience: 0.3
      hum: 0.2
      gating: 0.2
      speed: 0.12
  landmarks: &landmarks
    _target_: stopnet.training.recipes.detector.BroadDetectorRecipe
    crops: 8000
    syllables: 0.16
    syllable_trains: 0.05
    non_speech: 0.06
    from_burst: 0.08
    voice_notes: 0.05
    schedule: {<<: *schedule, epochs: 16, rate: 0.004}
    augmentation: {<<: *augmentation, share: 0.7, room: 0.5, bandwidth: 0.2, snr: 12.0, hum: 0.35, rumble: 0.45, gating: 0.35}
  trunk: &trunk
    _target_: stopnet.training.recipes.place.PlaceRecipe
    network: {type: pooled_frames, depth: 7, stem: 16}  # as the frame network has
    interval: clip-180-220
    tokens: 32000
    smoothing: 0.05
    teaching: 0.7
    alterations:
      _target_: stopnet.training.altered_clips.Alterations
      voice_notes: 0.05
      syllable_trains: 0.35
      cut_stimuli: 0.1
    schedule: {<<: *schedule, epochs: 14, batch: 128, rate: 0.004}
    augmentation: {<<: *augmentation, colour: 3.5, snr: 12.0, hum: 0.15, gating: 0.25, speed: 0.16, jitter: 96}
  spectrogram: &spectrogram
    <<: *trunk
    network: {type: burst_network, length: 320, before: 130}
    interval: clip-130-190
    schedule: {<<: *schedule, epochs: 24, batch: 128, rate: 0.008}
  aligner: &aligner
    <<: *frames
    class_weight: 20.0
    schedule: {<<: *schedule, epochs: 22, rate: 0.004}
first_detector:
  <<: *landmarks
  schedule: {<<: *schedule, epochs: 2, rate: 0.004}
encoders:
  whisper: &encoder
    _target_: stopnet.training.recipes.encoder_place.EncoderPlaceRecipe
    network: {type: encoder_clip, name: openai/whisper-small, layer: 6, pools: 5, trim: 5}
    interval: clip-200-200
    hidden: 128
    tokens: 32000
    noise: 0.7
    smoothing: 0.03
    schedule: {<<: *schedule, optimiser: adamw, epochs: 4, batch: 128, rate: 0.001, decay: 0.3}
    augmentation: {<<: *augmentation, share: 0.25, gating: 0.4}
  bert:
    <<: *encoder
    network: {type: encoder_clip, name: facebook/w2v-bert-2.0, layer: 6, earlier: [4], pools: 3, trim: 6}
    interval: clip-202-243
    noise: 1.0
    schedule: {<<: *schedule, optimiser: adamw, epochs: 10, batch: 128, rate: 0.001, decay: 0.3}
teaching_encoders: [whisper, bert]

# Done for each fold and for the saved models, on all of their speakers.
tuning:
  _target_: stopnet.experiments.bundle.recipe.Stages
  frames:
    <<: *frames
    crops: 2000
    schedule: {<<: *schedule, epochs: 7, batch: 8, rate: 0.003}
    augmentation: {<<: *augmentation, share: 0.35}
  landmarks:
    <<: *landmarks
    schedule: {<<: *schedule, epochs: 4, rate: 0.002}
  trunk:
    <<: *trunk
    schedule: &brief {<<: *schedule, epochs: 2, batch: 128, rate: 0.001}
  spectrogram:
    <<: *spectrogram
    schedule: *brief
  aligner:
    <<: *aligner
    schedule: {<<: *schedule, epochs: 2, rate: 0.0015}
teacher:
  <<: *landmarks
  crops: 2000
  schedule: {<<: *schedule, epochs: 3, batch: 8, rate: 0.002}
decoder:
  _target_: stopnet.landmarks.settings.DecoderSettings
  first_period: true
  period_weight: 0.6
  formant_lag_weight: 0.9
  after_hiss: true
  onset_offset: 32
  trusted_vot: 0.7
