twin: {colour: blue}
tags: {back: false}
