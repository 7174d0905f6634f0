"""The site actor: the spool through which a website's adapter asks and is answered."""
