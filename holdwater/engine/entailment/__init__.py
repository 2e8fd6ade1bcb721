"""Natural language inference: how likely it is that one step entails another."""
