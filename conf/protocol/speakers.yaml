name: speakers
