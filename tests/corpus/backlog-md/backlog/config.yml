project_name: "Tidewick"
default_status: "To Do"
statuses: ["To Do", "In Progress", "Done"]
labels: []
definition_of_done: ["The sample harbours still print", "The manual is up to date"]
date_format: yyyy-mm-dd hh:mm
max_column_width: 24
remote_operations: false
auto_commit: false
check_active_branches: true
active_branch_days: 30
task_prefix: "tide"
