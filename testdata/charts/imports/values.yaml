fromParent: parent
net: {ports: {http: 8080}}
giver: {settings: {ports: {admin: 1}}}
