version: 0.1
http:
  addr: 127.0.0.1:5001
storage:
  filesystem:
    rootdirectory: /run/node/open-registry
