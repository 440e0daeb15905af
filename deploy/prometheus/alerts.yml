# Scrape each of one registry's servers, under the job "vinoteca". See docs/metrics.md.
groups:
  - name: vinoteca-serving
    rules:
      - alert: VinotecaServerDown
        expr: up{job="vinoteca"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."
          advice: >-
            If /v2/health/live answers, see Prometheus's targets page: its key may have expired.
            Otherwise read the end of the server's log, and start it again.

      - alert: VinotecaNotScraped
        expr: absent(up{job="vinoteca"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Prometheus knows of no Vinoteca server.
          advice: Check that a server is running, and that its scrape job is named "vinoteca".

      - alert: VinotecaModelDown
        expr: >-
          vinoteca_wanted_versions > 0
          unless on (job, instance, name) vinoteca_model_replicas
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has no version of {{ $labels.name }} loaded."
          advice: >-
            The model's page in the admin gives the reason. Roll back, mend its settings or raise
            --memory_budget; if nobody needs the model, disable it.

      - alert: VinotecaModelBehind
        expr: >-
          vinoteca_loaded_versions < vinoteca_wanted_versions
          and on (job, instance, name) vinoteca_model_replicas
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has not loaded all that is wanted of {{ $labels.name }}."
          advice: >-
            An older copy may be answering. The admin's Machines page gives each replica's reason;
            if the old and the new copy do not fit together, set unload_first.

      - alert: VinotecaRequestsFailing
        expr: >-
          sum by (job, name) (rate(ovms_requests_fail{job="vinoteca", method=~"ModelInfer|ModelInferStream|Predict|Unary|Stream"}[5m]))
          > sum by (job, name) (rate(ovms_requests_success{job="vinoteca", method=~"ModelInfer|ModelInferStream|Predict|Unary|Stream"}[5m])) / 9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over a tenth of the requests to {{ $labels.name }} fail."
          advice: >-
            If it began with a release, roll back. If the dashboard shows a deep queue, add servers
            or tune the model. Otherwise look for a client that sends bad requests.

  - name: vinoteca-registry
    rules:
      - alert: VinotecaDatabaseDown
        expr: vinoteca_database_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot read the database."
          advice: >-
            Its log has the database's error. Do not restart the server: it goes on serving what it
            has, and cannot start without the database.

      - alert: VinotecaRevisionLag
        expr: vinoteca_revision_lag > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is {{ $value }} changes behind the registry."
          advice: >-
            Releases and revoked keys have not reached it. Look for "Cannot follow the registry" in
            its log, and restart it.

      # Every server reports the same workers and jobs, so these four fire once for all.
      - alert: VinotecaNoWorker
        expr: max by (job) (vinoteca_workers{status="live"}) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No worker is running, so uploads and changes of settings wait.
          advice: Read the last worker's log, and start one with `vinoteca worker`.

      - alert: VinotecaWorkerLost
        expr: max by (job) (vinoteca_workers{status="lost"}) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A worker's heartbeat has ended, though it was not stopped.
          advice: >-
            The admin's Machines page names it. Check its machine for a lack of memory; its jobs
            are tried again by themselves.

      - alert: VinotecaJobsStuck
        expr: >-
          max by (job) (vinoteca_jobs{state="queued"}) > 0
          and max by (job) (vinoteca_jobs{state="running"}) == 0
          and max by (job) (vinoteca_workers{status="live"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Jobs are queued, and no worker takes them.
          advice: The workers' logs say why. Check that they can reach Redis and the model storage.

      - alert: VinotecaJobFailed
        expr: max by (job) (vinoteca_jobs{state="failed"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A check or an import has failed, so a change is not being served.
          advice: >-
            The dashboard lists it with its reason. Retry it, mend the files or settings, or delete
            the version.

  - name: vinoteca-disks
    rules:
      - alert: VinotecaDiskLow
        expr: vinoteca_disk_free_bytes / vinoteca_disk_size_bytes < 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.instance }} has {{ $value | humanizePercentage }} of its
            {{ $labels.folder }} folder's disk free.
          advice: Delete old versions, lower --max_cache_bytes, or enlarge the disk.

      - alert: VinotecaDiskFull
        expr: vinoteca_disk_free_bytes < 256 * 1024 * 1024
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The disk of the {{ $labels.folder }} folder on {{ $labels.instance }} is full."
          advice: >-
            Uploads, checks and changes are about to fail. Enlarge the disk, or empty the compile
            cache, which is rebuilt as needed.
