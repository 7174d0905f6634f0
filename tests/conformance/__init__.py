"""What every chat platform's actor must do, shown on the whole product."""
