# hushrun coordinator --config coordinator.yaml
#
# Each key is also a flag (tlsPort: --tls-port) and an environment variable (HUSHRUN_TLS_PORT).
# A flag overrides a variable, which overrides this file. Commented values are defaults or examples.

# Directory for the database, media, keys and client.json.
data: /var/lib/hushrun

# The TLS port serves the API, the console and the runners. Use 0.0.0.0 to serve other machines.
# host: 127.0.0.1
# tlsPort: 7443

# Plain HTTP port, on loopback only. Runners never use it.
# port: 7400

# The URL at which other machines reach this coordinator, for join tokens and the generated
# certificate, and further host names or IP addresses for that certificate.
# publicUrl: https://qa.example.com:7443
# tlsName: [qa.lab.internal]

# Your own certificate chain (PEM), instead of the generated one. It is reloaded every hour and on
# SIGHUP. Set tlsCa only if runners do not already trust its issuer.
# tlsCert: /etc/hushrun/fullchain.pem
# tlsKey: /etc/hushrun/key.pem
# tlsCa: /etc/hushrun/company-ca.pem

# The key that encrypts stored secrets: 32 bytes in base64, from `openssl rand -base64 32`. The
# default is the systemd credential master.key, or else master.key in the data directory, which the
# first start creates. To rotate keys, start once with both keyFile and previousKeyFile.
# keyFile: /etc/hushrun/master.key
# previousKeyFile: /etc/hushrun/master.key.old

# How long an unresponsive runner keeps its runs before they are reassigned.
# leaseMs: 20000

# How long a run waits while no runner that could take it is online. It then ends `invalid`.
# capacityWaitMs: 900000

# A postgres:// URL, instead of SQLite in the data directory. Any number of coordinators can share
# the database. The password can be in PGPASSWORD.
# database: postgres://hushrun@db.example.com/hushrun?sslmode=verify-full

# An S3 bucket for screenshots and videos. Its key is read from HUSHRUN_S3_ACCESS_KEY_ID and
# HUSHRUN_S3_SECRET_ACCESS_KEY. Set s3PublicUrl if the bucket's URL for browsers differs.
# s3Url: https://s3.eu-west-1.amazonaws.com/qa-evidence/hushrun
# s3PublicUrl: https://files.example.com/qa-evidence/hushrun
# s3Region: eu-west-1

# Retention: the maximum age (or `forever`) and total size (or `unlimited`) of finished runs and
# of their media, how long an offline runner stays enrolled, and how often data that exceeds these
# limits is deleted, oldest first.
# keepRuns: 90d
# keepRunsSize: 10GB
# keepMedia: 30d
# keepMediaSize: 20GB
# keepRunners: 365d
# sweepEvery: 1m

# logLevel: info
