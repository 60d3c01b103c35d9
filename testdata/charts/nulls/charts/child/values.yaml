removedByParent: default
own: default
ownNull: null
table: {removedByParent: default, own: default}
