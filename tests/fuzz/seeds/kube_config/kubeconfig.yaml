current-context: a
contexts: [{name: a, context: {cluster: c, user: u, namespace: n}}]
clusters:
  - name: c
    cluster:
      server: https://api.example.com:6443/p
      certificate-authority-data: LS0tLS1CRUdJTiBY
      proxy-url: http://u:p@proxy.example.com
      extensions: [{name: client.authentication.k8s.io/exec, extension: {a: b}}]
users:
  - name: u
    user: {exec: {apiVersion: v1, command: a/b, args: [1], env: [{name: A}], provideClusterInfo: true}}
  - {name: v, user: {token: t, client-key-data: LS0tLS1CRUdJTiBY}}
