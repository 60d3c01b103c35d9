replicas: 1
image: {tag: latest}
