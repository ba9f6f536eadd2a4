version: 0.1
http:
  addr: 127.0.0.1:5000
storage:
  filesystem:
    rootdirectory: /run/node/registry
auth:
  htpasswd:
    realm: private
    path: /run/node/htpasswd
