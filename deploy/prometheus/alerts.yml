# Alerts on firstfault's own health. Incidents reach people through the collector's receivers.
# These expect the scrape jobs to be named firstfault-collector and firstfault-agent.
groups:
  - name: firstfault-collector
    rules:
      - alert: FirstfaultCollectorDown
        expr: absent(up{job="firstfault-collector"} == 1)
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: No firstfault collector answers, so no incident is reported.
          description: Agents keep their events meanwhile. Read `journalctl -u firstfault-collector`.

      - alert: FirstfaultDatabaseFailing
        expr: firstfault_collector_ready == 0
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: The collector {{ $labels.instance }} cannot use its database.
          description: Agents keep their events meanwhile. The collector's log gives the reason.

      - alert: FirstfaultNoAgents
        expr: >
          sum by (job) (firstfault_collector_connected_agents) == 0
          and max by (job) (firstfault_collector_nodes) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No agent is connected to the collector.
          description: Check the network and the agents' credentials with `firstfault doctor` on a node.

      - alert: FirstfaultNotificationsStuck
        expr: max by (job) (firstfault_collector_notification_wait_seconds) > 600
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: A notification has waited {{ $value | humanizeDuration }} for its receiver.
          description: "`firstfault notify deliveries` shows the receiver's answer."

      - alert: FirstfaultNotificationsFailed
        expr: increase(firstfault_collector_notification_attempts_total{outcome="failed"}[1h]) > 0
        labels: { severity: warning }
        annotations:
          summary: The collector {{ $labels.instance }} gave up on a notification.
          description: Find it with `firstfault notify deliveries`, mend the receiver, and resend it.

      - alert: FirstfaultRecordsLost
        expr: increase(firstfault_collector_lost_records_total[30m]) > 0
        labels: { severity: warning }
        annotations:
          summary: Agents lost log records, so a fault may be missed or undercounted.
          description: "`firstfault nodes` shows where, and why."

      - alert: FirstfaultCredentialsRefused
        expr: increase(firstfault_collector_refused_credentials_total[5m]) > 5
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The collector {{ $labels.instance }} keeps refusing credentials.
          description: An agent's token may have expired. See `firstfault credentials list`.

  - name: firstfault-agent
    rules:
      - alert: FirstfaultAgentDown
        expr: up{job="firstfault-agent"} == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The agent {{ $labels.instance }} does not answer.
          description: Read `journalctl -u firstfault-agent` on its node.

      - alert: FirstfaultAgentDisconnected
        expr: firstfault_agent_connected == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The agent {{ $labels.instance }} cannot reach a collector.
          description: It keeps its events until its spool is full. Its log gives the reason.

      - alert: FirstfaultAgentBlind
        expr: firstfault_agent_blind == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The agent {{ $labels.instance }} cannot read its logs.
          description: Faults on its node go unseen. Run `firstfault doctor` there.

      - alert: FirstfaultSourceUnhealthy
        expr: firstfault_agent_source_healthy == 0 unless ignoring (source) firstfault_agent_blind == 1
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: The source {{ $labels.source }} of {{ $labels.instance }} does not work fully.
          description: "`firstfault nodes` says what is wrong."
