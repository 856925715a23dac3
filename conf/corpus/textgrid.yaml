name: textgrid
