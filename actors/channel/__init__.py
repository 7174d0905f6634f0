"""What every chat platform's actor is built from: delivery, pacing, splitting and HTTP."""
