colour: red
seen: {}
