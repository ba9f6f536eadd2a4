# Prometheus takes the job label from this Service's name.
apiVersion: v1
kind: Service
metadata:
  name: secret-courier
  namespace: secret-courier-system
  labels:
    app.kubernetes.io/name: secret-courier
spec:
  selector:
    app.kubernetes.io/name: secret-courier
  ports:
    - name: metrics
      port: 8443
      targetPort: metrics
