"""What the processes agree on: messages, states, configuration and transport."""
