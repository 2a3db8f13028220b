"""From maps to a fiber network: joined lines, laterals, and the risks that geometry shows."""
