"""What the simulators of platforms that push over a WebSocket have in common."""
