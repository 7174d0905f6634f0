"""DingTalk, in Stream mode."""
