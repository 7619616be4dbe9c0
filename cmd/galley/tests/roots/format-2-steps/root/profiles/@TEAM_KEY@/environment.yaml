executor: scripted
supervisor: scripted
pr: {enabled: true, base: main}
