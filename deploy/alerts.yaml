# Prometheus alerts for electrod, scraped as the job "electrod".
groups:
  - name: electrod
    rules:
      - alert: ElectrodDown
        expr: up{job="electrod"} == 0
        for: 5m
        annotations: {summary: "electrod does not answer on its HTTP port."}
      - alert: ElectrodNodeDown
        expr: electrod_node_up == 0
        for: 10m
        annotations: {summary: "The Bitcoin node does not answer. Run electrod doctor."}
      - alert: ElectrodNotReady
        expr: electrod_ready == 0 and on (instance) electrod_sync_progress_ratio{phase="serving"}
        for: 15m
        annotations: {summary: "Wallets are not getting current answers. Run electrod status."}
      - alert: ElectrodNoNewBlocks
        expr: changes(electrod_height[3h]) == 0 and on (instance) electrod_ready == 1
        for: 3h
        annotations: {summary: "No block for hours. Check that the node has peers."}
      - alert: ElectrodDiskLow
        expr: electrod_disk_free_bytes < 5e9
        for: 15m
        annotations: {summary: "Under 5 GB is free. Indexing pauses when the disk is full."}
      - alert: ElectrodOverMemory
        expr: process_resident_memory_bytes{job="electrod"} > 1.1 * electrod_memory_limit_bytes
        for: 15m
        annotations: {summary: "electrod is over its memory setting. Raise it, or lower the node's maxmempool."}
      - alert: ElectrodWarning
        expr: electrod_warnings > 0
        for: 30m
        annotations: {summary: "electrod has a warning, such as swapping. Run electrod status."}
