"""Rate equations as text: parsed against a whitelist, compiled, and integrated."""
