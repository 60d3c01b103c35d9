apiVersion: v2
name: cache
description: A cache for the example installer, which embeds what `helm package` makes of this folder
version: 0.1.0
appVersion: "1.6"
