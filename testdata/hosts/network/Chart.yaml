apiVersion: v2
name: network
version: 1.0.0
description: Gives the pods of host N a bridge with 10.244.N.0/24, and routes to the other hosts
