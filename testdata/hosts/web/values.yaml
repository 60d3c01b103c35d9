image: registry.example/tools/busybox:1
serve: echo "served by $(hostname)" >/index.html; exec httpd -f -p 80 -h /
check: until timeout 5 wget -qO- "http://$NAME.$NAMESPACE.svc.cluster.local"; do sleep 1; done
nodePort: 30080
