"""Reading GitHub, and the credentials to do it with."""
