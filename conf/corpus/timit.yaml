name: timit
