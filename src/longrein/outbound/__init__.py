"""What leaves Longrein: deliveries, and the way back into the user's checkout."""
