"""Well-mixed models under treatment: patients, the controllers that dose them, and their comparison."""
