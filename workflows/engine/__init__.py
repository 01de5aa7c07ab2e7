"""The only code that changes a status. Commands record facts; workers plan and execute."""
