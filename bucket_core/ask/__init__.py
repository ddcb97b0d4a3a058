"""`bucket ask`: interview, plan, gate, build."""
