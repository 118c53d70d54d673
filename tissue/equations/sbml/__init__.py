"""Networks from SBML files. Importing a module of this package needs the `sbml` extra."""
