services:
  twinrank:
    build: .
    ports:
      - "127.0.0.1:8000:8000"
    environment:
      # Left empty, a key is written to /data/admin.key at the first start.
      TWINRANK_ADMIN_KEY: ${TWINRANK_ADMIN_KEY:-}
    volumes:
      - data:/data
      - ./config:/etc/twinrank:ro
    restart: unless-stopped

volumes:
  data:
