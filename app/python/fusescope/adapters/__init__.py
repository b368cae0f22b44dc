"""All that patches another library, or stands on its private parts. Every patch can be undone."""
