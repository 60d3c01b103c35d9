unset: null
nested: {unset: null, kept: 1, deeper: {unset: null, kept: 2}}
list: [1, null, {unset: null}]
text: plain
child:
  removedByParent: null
  table: {removedByParent: null}
