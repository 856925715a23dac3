name: words  # for one or two speakers: only words are held out, so the figures are within speakers
