"""What people see and may do. Every interface renders these views, and has no rule of its own."""
