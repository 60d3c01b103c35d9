global: {table: {deep: {fromInner: 1}}}
