# A recipe gives each its data, batch size and seed.
rows:
  _target_: stopnet.training.data.RowData
clips:
  _target_: stopnet.training.data.ClipData
crops:
  _target_: stopnet.training.data.CropData
