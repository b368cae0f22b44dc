"""What runs inside the user's command: its start-up, its trials and its end."""
