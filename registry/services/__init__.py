"""Every write to the registry. Admin, REST API, command line and worker all call these."""
