"""The two checks: what each shows for a status, and the job that writes them."""
