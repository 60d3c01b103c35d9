colour: red
seen: {}
tags: {leaves: false}
